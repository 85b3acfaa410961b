package flat

// For Windows, clang writes only COFF on AArch64, and on x86-64 ELF that cannot
// import data. So its front end runs for the real target, which settles the macros,
// the types and how each argument is passed. Its back end then runs for an ELF
// target, on IR that has been given what it lacks.

import (
	"bytes"
	"cmp"
	"io"
	"os/exec"
	"regexp"
	"strings"
)

// runThroughIR starts both halves at once, since starting is most of a small job.
func (c *compiler) runThroughIR(flags []string, source string, messages *bytes.Buffer) ([]byte, error) {
	var compiled, backMessages bytes.Buffer
	back := c.backEnd(&backMessages, flags)
	back.Stdout = &compiled
	input, err := back.StdinPipe()
	if err == nil {
		err = back.Start()
	}
	if err != nil {
		return nil, err
	}
	ir, err := c.command(messages, c.triple, flags, []string{"-S", "-emit-llvm", source}).Output()
	var module *irModule
	if err == nil {
		module, err = parseIR(string(ir))
	}
	if err == nil {
		c.retarget(module)
		if !module.restoresX18 {
			_, _ = io.WriteString(input, module.String()) // Wait says why it stopped reading
		}
	}
	input.Close()
	err = cmp.Or(err, back.Wait())
	messages.Write(backMessages.Bytes())
	if err == nil && module.restoresX18 {
		return c.assembleWithoutX18(module, flags, messages)
	}
	return compiled.Bytes(), err
}

func (c *compiler) backEnd(messages io.Writer, flags []string, more ...string) *exec.Cmd {
	return c.command(messages, c.elf, strings.Fields(elfFlags), flags, more,
		[]string{"-Wno-override-module", "-Xclang", "-disable-llvm-passes", "-x", "ir", "-"})
}

// assembleWithoutX18 takes out the saving of x18, which LLVM adds to a function with
// Windows' convention elsewhere. In the kernel x18 belongs to the processor, and a
// thread that has moved to another one must not bring the old value back.
func (c *compiler) assembleWithoutX18(module *irModule, flags []string, messages io.Writer) ([]byte, error) {
	back := c.backEnd(messages, flags, "-S", "-fverbose-asm")
	back.Stdin = strings.NewReader(module.String())
	assembly, err := back.Output()
	if err != nil {
		return nil, err
	}
	spill := regexp.MustCompile(`(?m)^(\t(?:ld|st)u?[pr]\t.*)\bx18(, .*Folded (?:Spill|Reload))$`)
	assembler := c.command(messages, c.elf, flags, []string{"-g0", "-x", "assembler", "-"})
	assembler.Stdin = bytes.NewReader(spill.ReplaceAll(assembly, []byte("${1}xzr$2")))
	return assembler.Output()
}
