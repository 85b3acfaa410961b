package weak

import (
	"path"
	"strings"

	"tenon/internal/text"
)

// quoted makes a word safe to paste into a shell.
func quoted(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(text.Printable(word), "'", `'\''`) + "'"
}

func (k *KernelPlan) updateCommand() string {
	if root := k.folder.root; !root.IsHost() {
		return "tenon kmod update --root " + quoted(string(root))
	}
	return "tenon kmod update"
}

func removeCommand(source string) string {
	return "echo " + quoted(source) + " | tenon weak-modules --remove-modules"
}

// override returns the line of depmod.d that puts a file, below a kernel's folder, first.
func override(relative string) string {
	stem, _, _ := strings.Cut(path.Base(relative), ".")
	return "override " + stem + " * " + path.Dir(relative)
}

func (k *KernelPlan) overrideAdvice(relative string) string {
	return "To put it first, add " + quoted(override(relative)) + " to a .conf file in /etc/depmod.d, then run: " +
		k.updateCommand()
}

// adviseRebuild says how the kernel gets a build of its own. The source may be nil.
func (k *KernelPlan) adviseRebuild(p Placement, s *source) Placement {
	if s != nil && s.DKMS != "" {
		return k.adviseDKMS(p, s.DKMS)
	}
	headers := quoted(k.folder.inRoot + "/build")
	p.Advice = "In the driver's source folder, run: make -C " + headers + " M=$PWD modules modules_install"
	if s != nil && !s.isThere() {
		p.Advice += "; or to do without it: " + removeCommand(s.inRoot)
	}
	return p
}

func (k *KernelPlan) adviseDKMS(p Placement, id string) Placement {
	p.awaitsDKMS = k.folder.hasHeaders()
	p.Advice = "Install the kernel's headers, then run: "
	if p.awaitsDKMS {
		p.Advice = "Run: "
	}
	// Without --force, DKMS does nothing where it believes that it has installed the module.
	p.Advice += "dkms install --force " + quoted(id) + " -k " + quoted(k.Release)
	return p
}
