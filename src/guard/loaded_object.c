/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers */
#include "guard/loaded_object.h"

#include "guard/system.h"

static Elf64_Xword dynamic_value(const struct link_map* object, Elf64_Sxword tag) {
    for (const Elf64_Dyn* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has added the object's base to these only where it can write them. */
static const void* dynamic_table(const struct link_map* object, Elf64_Sxword tag) {
    const Elf64_Addr address = dynamic_value(object, tag);
    return (const void*)(address != 0 && address < object->l_addr ? address + object->l_addr
                                                                  : address);
}

static bool is_definition(const Elf64_Sym* symbol, const char* names, const char* name) {
    return symbol->st_shndx != SHN_UNDEF && guard_equal(names + symbol->st_name, name);
}

bool guard_exports(const struct link_map* object, const char* name) {
    const Elf64_Sym* symbols = dynamic_table(object, DT_SYMTAB);
    const char* names = dynamic_table(object, DT_STRTAB);
    const Elf64_Word* table = dynamic_table(object, DT_GNU_HASH);
    if (symbols == NULL || names == NULL)
        return false;
    if (table == NULL) {
        /* The older kind of hash table counts the symbols. */
        table = dynamic_table(object, DT_HASH);
        for (Elf64_Word at = 0; table != NULL && at < table[1]; at++)
            if (is_definition(&symbols[at], names, name))
                return true;
        return false;
    }
    Elf64_Word hash = 5381;
    for (const char* letter = name; *letter != '\0'; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const Elf64_Word* buckets = table + 4 + 2 * (size_t)table[2];
    const Elf64_Word* chains = buckets + table[0];
    for (Elf64_Word at = table[0] != 0 ? buckets[hash % table[0]] : 0; at != 0; at++) {
        if (is_definition(&symbols[at], names, name))
            return true;
        if ((chains[at - table[1]] & 1) != 0)
            break;
    }
    return false;
}

/* A program reaches a library's thread-local variable only in static storage. */
static bool uses_tls_of(const struct link_map* program, const struct link_map* library) {
    const Elf64_Sym* symbols = dynamic_table(program, DT_SYMTAB);
    const char* names = dynamic_table(program, DT_STRTAB);
    const Elf64_Rela* relocations = dynamic_table(program, DT_RELA);
    /* The relative ones come first, and name no symbol. */
    const size_t count = dynamic_value(program, DT_RELASZ) / sizeof *relocations;
    for (size_t at = dynamic_value(program, DT_RELACOUNT); at < count; at++) {
        const Elf64_Sym* symbol = &symbols[ELF64_R_SYM(relocations[at].r_info)];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS &&
            guard_exports(library, names + symbol->st_name))
            return true;
    }
    return false;
}

size_t guard_static_tls_of(const struct link_map* library, const struct link_map* program) {
    /* The header is at the base, unless the library was linked for a fixed address. */
    const Elf64_Ehdr* header = (const Elf64_Ehdr*)library->l_addr;
    unsigned char resident = 0;
    if (SYSTEM_CALL(SYS_mincore, (long)header, 1, (long)&resident) != 0 ||
        guard_after((const char*)header->e_ident, ELFMAG) == NULL ||
        header->e_phoff != sizeof *header)
        return 0;
    const Elf64_Phdr* segments = (const Elf64_Phdr*)(header + 1);
    for (const Elf64_Phdr* segment = segments; segment < segments + header->e_phnum; segment++)
        if (segment->p_type == PT_TLS && ((dynamic_value(library, DT_FLAGS) & DF_STATIC_TLS) != 0 ||
                                          uses_tls_of(program, library)))
            return segment->p_memsz + segment->p_align;
    return 0;
}
/* NOLINTEND(performance-no-int-to-ptr) */
