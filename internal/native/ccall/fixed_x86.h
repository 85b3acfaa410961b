// The thunks of fixed.go. Each is a call, whose return address tells them apart.
#define THUNK CALL fromFixed<>(SB)
#define TIMES8(x) x; x; x; x; x; x; x; x

TEXT fixed<>(SB), NOSPLIT|NOFRAME, $0
	TIMES8(TIMES8(TIMES8(THUNK; THUNK; THUNK; THUNK)))
