/* Steps from a frame of a system library to its caller, by the library's unwind tables.
 * libgcc could, but opening it allocates, and the crash may be in malloc. This knows the
 * rules that compilers emit, and gives up on any other. */
#include <link.h>
#include <stdint.h>

struct frame {
	uintptr_t pc, registers[DWARF_REGISTERS];
};

struct search {
	uintptr_t pc;
	const uint8_t *index;
};

static int find_index(struct dl_phdr_info *library, size_t size UNUSED, void *data)
{
	struct search *search = data;
	int holds = 0;
	search->index = 0;
	for (const ElfW(Phdr) *s = library->dlpi_phdr; s < library->dlpi_phdr + library->dlpi_phnum; s++) {
		holds |= s->p_type == PT_LOAD && search->pc - library->dlpi_addr - s->p_vaddr < s->p_memsz;
		if (s->p_type == PT_GNU_EH_FRAME)
			search->index = (const uint8_t *)(library->dlpi_addr + s->p_vaddr);
	}
	return holds;
}

/* Returns the record of the last function that starts at or before pc. */
static const int32_t *find_record(uintptr_t pc)
{
	struct search search = {pc, 0};
	const uint32_t usual_encodings = 0x3b031b01;
	if (!dl_iterate_phdr(find_index, &search) || !search.index || *(const uint32_t *)search.index != usual_encodings)
		return 0;
	const int32_t *table = (const int32_t *)search.index + 3, *record = 0;
	for (int32_t i = 0; i < table[-1] && (uintptr_t)search.index + table[2 * i] <= pc; i++)
		record = (const int32_t *)(search.index + table[2 * i + 1]);
	return record;
}

static intptr_t leb128(const uint8_t **p, int is_signed)
{
	uintptr_t value = 0, weight = 1;
	uint8_t byte;
	do {
		byte = *(*p)++;
		value += (byte & 127) * weight;
		weight <<= 7;
	} while (byte & 128);
	return is_signed && byte & 64 ? value - weight : value;
}

struct rules {
	uintptr_t base;
	intptr_t offset;
	int32_t saved_at[DWARF_REGISTERS]; /* from the frame's address; 0 if the register is unchanged */
};

struct machine {
	struct rules now, remembered[4];
	unsigned depth;
	uintptr_t at, code_unit;
	intptr_t data_unit;
};

static void save(struct machine *m, uintptr_t number, intptr_t offset)
{
	if (number < DWARF_REGISTERS)
		m->now.saved_at[number] = offset * m->data_unit;
}

/* Follows the instructions up to pc, and returns whether it knew them all. */
static int follow(struct machine *m, const uint8_t *p, const uint8_t *end, uintptr_t pc)
{
	while (p < end && m->at <= pc) {
		uintptr_t op = *p++, low = op & 63, number;
		switch (op < 64 ? op : op - low) {
		case 0x40: m->at += low * m->code_unit; break;
		case 0x80: save(m, low, leb128(&p, 0)); break;
		case 0xc0: save(m, low, 0); break;
		case 0x00: break;
		case 0x02: m->at += *p++ * m->code_unit; break;
		case 0x03: m->at += (p[0] | p[1] << 8) * m->code_unit; p += 2; break;
		case 0x05: case 0x11: number = leb128(&p, 0); save(m, number, leb128(&p, op == 0x11)); break;
		case 0x06: case 0x08: save(m, leb128(&p, 0), 0); break;
		case 0x0a: if (m->depth == 4) return 0; m->remembered[m->depth++] = m->now; break;
		case 0x0b: if (m->depth == 0) return 0; m->now = m->remembered[--m->depth]; break;
		case 0x0c: m->now.base = leb128(&p, 0); m->now.offset = leb128(&p, 0); break;
		case 0x0d: m->now.base = leb128(&p, 0); break;
		case 0x0e: m->now.offset = leb128(&p, 0); break;
		case 0x2e: leb128(&p, 0); break;
		default: return 0;
		}
	}
	return m->now.base < DWARF_REGISTERS;
}

/* The frame is at pc, which for any but the innermost is inside its call. */
static int step_out(struct frame *f, uintptr_t pc)
{
	const int32_t *record = find_record(pc);
	if (!record)
		return 0;
	const int32_t *common = (const int32_t *)((const char *)(record + 1) - record[1]);
	const uint8_t *p = (const uint8_t *)(common + 2) + 1;
	struct machine m = {.at = (uintptr_t)(record + 2) + record[2]};
	if (pc - m.at >= (uint32_t)record[3] || *p != 'z')
		return 0;
	while (*p++)
		;
	m.code_unit = leb128(&p, 0);
	m.data_unit = leb128(&p, 1);
	uintptr_t link = leb128(&p, 0), skip = leb128(&p, 0);
	if (link >= DWARF_REGISTERS || !follow(&m, p + skip, (const uint8_t *)(common + 1) + *common, pc))
		return 0;
	p = (const uint8_t *)(record + 4);
	skip = leb128(&p, 0);
	if (!follow(&m, p + skip, (const uint8_t *)(record + 1) + *record, pc))
		return 0;
	uintptr_t address = f->registers[m.now.base] + m.now.offset;
	if (address - f->registers[DWARF_SP] > 1 << 24) /* the stack has been overwritten */
		return 0;
	for (int i = 0; i < DWARF_REGISTERS; i++) {
		if (m.now.saved_at[i])
			f->registers[i] = *(const uintptr_t *)(address + m.now.saved_at[i]);
	}
	f->registers[DWARF_SP] = address;
	f->pc = f->registers[link];
	return 1;
}
