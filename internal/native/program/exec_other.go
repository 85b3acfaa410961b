//go:build !linux

package program

func (*linker) exec() error        { return ErrNotAProgram }
func (*linker) createFile() error  { return nil }
func (*linker) reserveFile(uint64) {}
