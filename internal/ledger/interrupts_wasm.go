package ledger

// WebAssembly has no signals.
func watchForInterrupts() {}
