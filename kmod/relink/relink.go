package relink

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/modsig"
	"tenon/kmod/internal/unpack"
)

// Prepare applies a strategy to a module as kbuild made it, and binds it for the kernel
// that it was built for. Under [kmod.StrategyLoadTime] it checks that the module can be
// bound, and leaves that to Load.
func Prepare(m *kmod.Module, k *kmod.Kernel, strategy kmod.Strategy, options Options) (*Result, error) {
	if _, err := kmod.ParseStrategy(string(strategy)); err != nil {
		return nil, err
	}
	old, err := readRecord(m)
	if err != nil {
		return nil, err
	}
	if old != nil {
		return nil, fmt.Errorf("%s is prepared already; relink it, or prepare the module as kbuild made it", text.Printable(m.Path))
	}
	b := &binder{target: newTarget(m, k, options), module: m, options: options, preparing: true}
	if b.record, err = b.survey(k, strategy); err != nil {
		return nil, err
	}
	b.findUsage(kernel.Of(k))
	return b.run()
}

// survey makes the record of a module, and refuses what the strategy forbids.
func (b *binder) survey(k *kmod.Kernel, strategy kmod.Strategy) (*record, error) {
	r := &record{Version: formatVersion, Strategy: strategy, Entries: []entry{}}
	r.Prepared, _ = b.build() // a bare Module.symvers does not say
	a, _ := arch.For(&ko.Of(b.module).Header)
	bindable := machineOf(a) != nil
	var forbidden []kmod.Problem
	for _, wanted := range b.module.Imports {
		info := kmod.SymbolInfo{Class: kmod.Supported, Export: exportAmong(b.options.Siblings, wanted.Name)}
		if info.Export == nil {
			var err error
			if info, err = k.Symbol(wanted.Name, b.options.StableABI); err != nil {
				return nil, err
			}
		}
		if info.Class != kmod.Absent && !strategy.Allows(info.Class, wanted.Weak) {
			forbidden = append(forbidden, forbid(strategy, wanted, info.Class))
		}
		e := entry{Symbol: Symbol{Name: wanted.Name, Weak: wanted.Weak}}
		e.Exported = wanted.HasCRC || info.Export != nil
		if e.Exported && !e.Weak {
			continue
		}
		e.InModule = e.Exported && (info.Export == nil || info.Export.Owner != kmod.Vmlinux)
		if wanted.HasCRC {
			e.CRC = new(uint32(wanted.CRC))
		}
		if len(info.Definitions) == 1 && strategy.Allows(kmod.Address, e.Weak) && bindable {
			types, err := b.types()
			if err != nil {
				return nil, err
			}
			e.At = info.Definitions[0].Address
			e.Prototype = types.lookup(e.Name)
			if symbols, err := b.symbolMap(); err == nil && !isOffset(e.At) {
				e.PerCPU = new(isPerCPU(info.Definitions[0], symbols))
			}
		}
		r.Entries = append(r.Entries, e)
	}
	slices.SortFunc(r.Entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	if r.validate() != nil {
		return nil, text.ErrorIn(b.module.Path, "damaged symbol table: an import has no name, or occurs twice")
	}
	return r, b.misfit(forbidden)
}

func forbid(strategy kmod.Strategy, wanted kmod.Import, class kmod.Class) kmod.Problem {
	what, advice := "is not exported", "Do without the symbol, or choose link-time, load-time or relink."
	if class == kmod.Unsupported {
		what, advice = "is outside the stable ABI", "Do without the symbol, or choose exported; under weak-unsupported, declare it weak."
	}
	return kmod.Problem{Kind: "strategy", Symbol: wanted.Name, Advice: advice, Message: fmt.Sprintf("%s, which strategy %s forbids", what, strategy)}
}

// Relink binds a prepared module for a kernel, whatever it was bound for before. The
// result depends only on its arguments, apart from an ECDSA signature. The error matches
// ErrMisfit if the module cannot be carried to that kernel.
func Relink(m *kmod.Module, k *kmod.Kernel, options Options) (*Result, error) {
	r, err := readRecord(m)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return nil, fmt.Errorf("%s is not prepared; run tenon kmod prepare on it, with the kernel that it was built for", text.Printable(m.Path))
	}
	b := &binder{target: newTarget(m, k, options), module: m, record: r, options: options}
	b.findUsage(kernel.Of(k))
	return b.run()
}

func (b *binder) run() (*Result, error) {
	m, err := b.bind()
	if err != nil {
		return nil, err
	}
	result := &Result{Info: b.record.info(m), Changed: !bytes.Equal(m.ELF(), b.module.ELF())}
	whole, err := b.signed(m)
	if err == nil {
		result.Data, err = unpack.Pack(b.module.Compression, whole)
	}
	if err == nil {
		result.Module, err = b.parse(result.Data)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// signed returns the file of the bound module with the signature that it should have.
func (b *binder) signed(m *kmod.Module) ([]byte, error) {
	if key := b.options.Key; key != nil {
		return modsig.Sign(m.ELF(), b.signatureHash(), key.Signer, key.Certificate)
	}
	if bytes.Equal(m.ELF(), b.module.ELF()) {
		return b.module.Bytes(), nil
	}
	return m.ELF(), nil
}

// misfit returns nil if there are no problems.
func (b *binder) misfit(problems []kmod.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	return &MisfitError{Module: b.module.Path, Kernel: b.name, Problems: problems}
}

// asMisfit turns a refusal of the module as a whole into the error that callers see.
func (b *binder) asMisfit(err error) error {
	if r, ok := errors.AsType[*refusal](err); ok {
		return b.misfit([]kmod.Problem{r.Problem})
	}
	return err
}
