void __stack_chk_fail(void);

void __stack_chk_fail_local(void) { __stack_chk_fail(); }
