package link

import (
	"debug/elf"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// TLSKind is a way of finding a thread-local variable.
type TLSKind uint8

// The kinds, each with the words that the host answers with.
const (
	StaticTLS    TLSKind = iota // the offset from the thread pointer
	IndexedTLS                  // the module number and offset that __tls_get_addr takes
	DescribedTLS                // a TLS descriptor
)

// TLSRequest asks the host how to reach a thread-local variable.
type TLSRequest struct {
	Kind TLSKind
	// Block is from an Import, or nil for the module's own block.
	Block  any
	Offset uint64
	// Slot is the address of the two words that get the answer, in linked objects.
	Slot uint64
}

// TLS is a module's own thread-local block, and all that it needs to know about
// that block and others.
type TLS struct {
	// Init is the start of each thread's block, relocated. Zeros follow.
	Init []byte
	// Addr is where linked objects have Init.
	Addr        uint64
	Size, Align uint64
	Requests    []TLSRequest
}

// BindTLS creates a module's thread-local block and answers its requests.
type BindTLS func(TLS) ([][2]uint64, error)

type tlsKey struct {
	kind   TLSKind
	symbol uint32 // plainLocal for the start of the module's block
	addend int64
}

type tlsPlan struct {
	blocks  map[uint32]any
	entries []tlsKey // each has two words at the start of the GOT
	indexOf map[tlsKey]int
}

func (t *tlsPlan) importBlock(id uint32, block any) {
	if t.blocks == nil {
		t.blocks = map[uint32]any{}
	}
	t.blocks[id] = block
}

// tlsKey returns the GOT entry behind a thread-local relocation.
func (p *Plan) tlsKey(s *site) tlsKey {
	key := tlsKey{symbol: s.id}
	if p.Arch.SlotHoldsAddend {
		key.addend = s.Addend
	}
	switch s.operand {
	case arch.TLSStatic:
		key.addend = 0
		if p.symbols.all[s.id].inImage() {
			key.symbol = plainLocal
		}
	case arch.TLSModule:
		key = tlsKey{kind: IndexedTLS}
	case arch.TLSIndex:
		key.kind = IndexedTLS
	case arch.TLSDescriptor:
		key.kind = DescribedTLS
	}
	return key
}

func (p *Plan) scanTLS(s *site, target *symbol) error {
	switch {
	case target.state == late || target.state == undefined && s.operand != arch.TLSModule && target.has(required):
		return p.errorAt(s, "needs a thread-local variable, which has to be loaded first")
	case !target.is(elf.STT_TLS):
		return p.errorAt(s, "takes it for a thread-local variable, but it is not one")
	case p.config.Movable && !p.config.Library:
		return p.errorAt(s, "needs thread-local storage, which an image that moves cannot have")
	case s.operand == arch.TLSOffset && target.state == imported:
		return p.errorAt(s, "takes it for one of the module's own thread-local variables, but it is imported; "+
			"load both files as one module, or compile without -ftls-model=local-dynamic")
	case s.operand == arch.TLSStatic && target.state == imported && (p.config.Pin != nil || p.config.Library):
		return p.errorAt(s, "takes it for one of the program's own thread-local variables, but it is a library's; "+
			"compile without -ftls-model=local-exec")
	case s.operand == arch.TLSOffset:
		return nil
	}
	key := p.tlsKey(s)
	if _, ok := p.tls.indexOf[key]; !ok {
		if p.tls.indexOf == nil {
			p.tls.indexOf = map[tlsKey]int{}
		}
		p.tls.indexOf[key] = len(p.tls.entries)
		p.tls.entries = append(p.tls.entries, key)
	}
	return nil
}

// layOutTLS places .tbss after .tdata in the block.
func (p *Plan) layOutTLS() {
	p.groups[tbssGroup].offset = p.groups[tdataGroup].offset + object.AlignUp(p.groups[tdataGroup].size, p.groups[tbssGroup].align)
}

// HasTLS reports whether Apply needs a BindTLS.
func (p *Plan) HasTLS() bool {
	return len(p.tls.entries) > 0 || p.groups[tdataGroup].size+p.groups[tbssGroup].size > 0
}

// bindTLS runs after the other relocations, because the host copies .tdata to
// each thread as soon as it has it.
func (w *writer) bindTLS(bind BindTLS) error {
	if !w.HasTLS() {
		return nil
	}
	if bind == nil {
		return noTLS(&w.objects[0].File)
	}
	tdata, tbss := &w.groups[tdataGroup], &w.groups[tbssGroup]
	tls := TLS{Init: w.bytesOf(tdata), Size: tbss.offset + tbss.size - tdata.offset, Align: max(tdata.align, tbss.align, 1)}
	tls.Addr = w.addrOf(tdataGroup) &^ (tls.Align - 1) // it is aligned already, unless it is empty
	for i, key := range w.tls.entries {
		offset := w.symbols.all[key.symbol].value + uint64(key.addend)
		tls.Requests = append(tls.Requests, TLSRequest{key.kind, w.tls.blocks[key.symbol], offset, w.tlsEntry(i)})
	}
	answers, err := bind(tls)
	if err != nil {
		return err
	}
	for i, words := range answers {
		w.putWord(w.tlsEntry(i), words[0])
		w.putWord(w.tlsEntry(i)+w.word, words[1])
	}
	for i := range w.staticTLS {
		s := &w.staticTLS[i].site
		s.at = &w.staticTLS[i].section
		key := w.tlsKey(s)
		target := answers[w.tls.indexOf[key]][0]
		if key.symbol == plainLocal {
			target += w.symbols.all[s.id].value
		}
		if w.config.Library {
			site := LateSite{Addr: w.placeOf(s), Addend: int64(target) + s.Addend, Type: s.Type}
			w.StaticTLS = append(w.StaticTLS, site)
		}
		if err := w.put(s, target+uint64(s.Addend)); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) tlsEntry(index int) uint64 {
	return w.addrOf(gotGroup) + uint64(2*index)*w.word
}

func noTLS(f *object.File) error {
	return f.Errorf("uses thread-local storage, which this target does not have")
}
