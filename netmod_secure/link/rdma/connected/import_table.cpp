#include "link/rdma/connected/import_table.h"

#include "base/io.h"

#include <link.h>
#include <map>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

namespace mpisecure::rdma {
namespace {

class ImportTable {
  public:
    explicit ImportTable(const dl_phdr_info& library) : base_(library.dlpi_addr) {
        for (const Elf64_Phdr& header : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
            if (header.p_type == PT_GNU_RELRO)
                read_only_ = {page_of(base_ + header.p_vaddr),
                              page_of(base_ + header.p_vaddr + header.p_memsz)};
            if (header.p_type == PT_DYNAMIC)
                for (auto* tag = at<Elf64_Dyn>(header.p_vaddr); tag->d_tag != DT_NULL; ++tag)
                    tags_[tag->d_tag] = tag->d_un.d_val;
        }
    }

    void redirect(std::span<const Redirection> redirections) {
        const auto* symbols = at<Elf64_Sym>(tags_[DT_SYMTAB]);
        const auto* names = at<char>(tags_[DT_STRTAB]);
        for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}})
            for (const Elf64_Rela& relocation :
                 std::span(at<Elf64_Rela>(tags_[start]), tags_[size] / sizeof(Elf64_Rela)))
                for (const auto& [function, replacement] : redirections)
                    if (function == names + symbols[ELF64_R_SYM(relocation.r_info)].st_name)
                        write(base_ + relocation.r_offset, replacement);
    }

  private:
    static std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }
    static std::uintptr_t page_of(std::uintptr_t address) {
        return address - address % page_size();
    }

    // The loader has added the base to some addresses, and not to others.
    template <class Object>
    [[nodiscard]] Object* at(std::uintptr_t address) const {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF has only numbers
        return reinterpret_cast<Object*>(address < base_ ? base_ + address : address);
    }

    void write(std::uintptr_t entry, void* function) const {
        const bool is_read_only = entry >= read_only_.first && entry < read_only_.second;
        if (is_read_only)
            checked(mprotect(at<void>(page_of(entry)), page_size(), PROT_READ | PROT_WRITE));
        *at<void*>(entry) = function;
        if (is_read_only)
            checked(mprotect(at<void>(page_of(entry)), page_size(), PROT_READ));
    }

    std::uintptr_t base_;
    std::pair<std::uintptr_t, std::uintptr_t> read_only_;
    std::map<Elf64_Sxword, Elf64_Xword> tags_;
};

} // namespace

void redirect_imports(std::string_view start_of_name, std::span<const Redirection> redirections) {
    std::vector<dl_phdr_info> libraries;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t /*size*/, void* all) noexcept {
            static_cast<std::vector<dl_phdr_info>*>(all)->push_back(*library);
            return 0;
        },
        &libraries);
    for (const dl_phdr_info& library : libraries)
        if (const std::string_view path = library.dlpi_name;
            path.substr(path.rfind('/') + 1).starts_with(start_of_name))
            ImportTable(library).redirect(redirections);
}

} // namespace mpisecure::rdma
