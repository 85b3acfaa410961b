package kernel

import (
	"cmp"
	"slices"

	"tenon/internal/text"
	"tenon/kmod/internal/ko"
)

// packages are those that make one kernel. Where two have a file of one kind, the first counts.
type packages []*pack

func (ps packages) open() (*Kernel, error) {
	k := newKernel("")
	k.packages = ps
	for _, p := range ps {
		if len(p.Releases) > 1 {
			return nil, text.ErrorIn(p.name, "this package has several kernels (%s); unpack it, and name one",
				text.Printable(text.Some(p.Releases, 3)))
		}
		p.addTo(&k.sources)
	}
	k.builtIn = cmp.Or(k.builtIn, k.builtInPaths)
	first := ps[0]
	if k.image == nil && k.symvers == nil {
		return nil, text.ErrorIn(first.name, "no kernel image or Module.symvers in this package%s", first.otherHalf())
	}
	for _, p := range ps {
		p.expectModules(k.symvers == nil)
	}
	header, err := k.utsRelease.Text()
	if err != nil {
		return nil, err
	}
	if k.packagedSample, err = ps.sample(); err != nil {
		return nil, err
	}
	k.Release = definedString(header, "UTS_RELEASE")
	if k.Release == "" && k.packagedSample != nil {
		k.Release = k.packagedSample.Release()
	}
	err = k.findRelease()
	if k.Release == "" && len(ps[0].Releases) > 0 {
		k.Release = ps[0].Releases[0]
	}
	return k, err
}

func (p *pack) expectModules(expected bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eager = p.eager || expected
}

// otherHalf ends the message about a package that cannot stand alone.
func (p *pack) otherHalf() string {
	if len(p.Releases) == 0 {
		return ""
	}
	return text.Printablef("; add the package that has the image of %s, in version %s", p.Releases[0], p.Version)
}

func (ps packages) hasModules() bool {
	return slices.ContainsFunc(ps, func(p *pack) bool { return len(p.Modules) > 0 })
}

// lacks reports whether one of the kernel's own modules comes in a package that is not among
// these. Where there are only headers, all count as there.
func (ps packages) lacks(module string) bool {
	return ps.hasModules() && !slices.ContainsFunc(ps, func(p *pack) bool {
		_, found := slices.BinarySearch(p.Modules, module)
		return found
	})
}

func (ps packages) sample() (*ko.Module, error) {
	for _, p := range ps {
		if p.Sample == "" {
			continue
		}
		file := p.file(p.Sample)
		data, err := file.Load()
		if err != nil {
			return nil, err
		}
		if len(data) > 0 {
			return ko.Parse(file.Name, data)
		}
	}
	return nil, nil
}

func (ps packages) exports() (exports []ko.Export, err error) {
	for _, p := range ps {
		if len(p.Modules) == 0 {
			continue
		}
		data, err := p.entry(exportsEntry)
		if err != nil {
			return nil, err
		}
		exports = append(exports, decodeExports(data)...)
	}
	return exports, nil
}

// byModule returns an entry's part for each module, by name.
func (ps packages) byModule(entry string) map[string][]byte {
	parts := map[string][]byte{}
	for _, p := range slices.Backward(ps) {
		if len(p.Modules) == 0 {
			continue
		}
		data, _ := p.entry(entry) // Damage reports the error
		for f := fields(data); len(f) > 0; {
			name := string(f.next())
			parts[name] = f.next()
		}
	}
	return parts
}

// Damage returns the error if a package has proved unreadable, though whoever asked made do without it.
func (k *Kernel) Damage() (err error) {
	for _, p := range k.packages {
		p.mu.Lock()
		err = cmp.Or(err, p.damage)
		p.mu.Unlock()
	}
	return err
}
