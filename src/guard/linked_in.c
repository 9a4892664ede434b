#include "guard/linked_in.h"

#include "guard/system.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Nothing has checked its sections, which the loader does not use. */
struct file {
    const char* bytes;
    size_t size;
};

static bool within(size_t size, Elf64_Off offset, Elf64_Xword length) {
    return offset <= size && length <= size - offset;
}

static bool text_is_at(struct file file, const Elf64_Shdr* section, size_t at, const char* text) {
    return within(section->sh_size, at, guard_length(text) + 1) &&
           guard_equal(file.bytes + section->sh_offset + at, text);
}

static bool defines_init(struct file file, const Elf64_Shdr* table, const Elf64_Shdr* names) {
    const Elf64_Sym* symbols = (const Elf64_Sym*)(file.bytes + table->sh_offset);
    for (size_t at = 0; at < table->sh_size / sizeof *symbols; at++)
        if (symbols[at].st_shndx != SHN_UNDEF &&
            text_is_at(file, names, symbols[at].st_name, "PMPI_Init"))
            return true;
    return false;
}

/* Stripping leaves these: an error's name in MPICH and its kin, and a part's in Open MPI. */
static bool has_mpi_text(struct file file, const Elf64_Shdr* section) {
    const char* bytes = file.bytes + section->sh_offset;
    for (size_t at = 0; at + 1 < section->sh_size; at++)
        if ((bytes[at] == '*' && bytes[at + 1] == '*' &&
             text_is_at(file, section, at, "**mpi_finalize")) ||
            (bytes[at] == 'o' && bytes[at + 1] == 'm' &&
             text_is_at(file, section, at, "ompi_mpi_init")))
            return true;
    return false;
}

static bool holds_mpi(struct file file) {
    const Elf64_Ehdr* header = (const Elf64_Ehdr*)file.bytes;
    if (file.size < sizeof *header ||
        !within(file.size, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return false;
    const Elf64_Shdr* sections = (const Elf64_Shdr*)(file.bytes + header->e_shoff);
    const Elf64_Shdr* end = sections + header->e_shnum;
    for (const Elf64_Shdr* section = sections; section < end; section++)
        if (section->sh_type != SHT_NOBITS &&
            !within(file.size, section->sh_offset, section->sh_size))
            return false;
    for (const Elf64_Shdr* table = sections; table < end; table++)
        if (table->sh_type == SHT_SYMTAB && table->sh_link < header->e_shnum &&
            sections[table->sh_link].sh_type == SHT_STRTAB)
            return defines_init(file, table, &sections[table->sh_link]);
    for (const Elf64_Shdr* section = sections; section < end; section++)
        if (section->sh_type == SHT_PROGBITS &&
            (section->sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC &&
            has_mpi_text(file, section))
            return true;
    return false;
}

bool guard_program_has_mpi_linked_in(void) {
    const long file = guard_open(RUNNING_PROGRAM, O_RDONLY);
    if (file < 0)
        return false;
    const long size = SYSTEM_CALL(SYS_lseek, file, 0, SEEK_END);
    const long address = SYSTEM_CALL(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file, 0);
    SYSTEM_CALL(SYS_close, file);
    if (address < 0)
        return false;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
    const bool found = holds_mpi((struct file){(const char*)address, (size_t)size});
    SYSTEM_CALL(SYS_munmap, address, size);
    return found;
}
