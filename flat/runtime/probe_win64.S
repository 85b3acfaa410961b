/* Touches each page of a new frame of %rax bytes, from the top, because Windows
   grows a stack one guard page at a time. It keeps every register. */
	.text
	.weak	___chkstk_ms, __chkstk
___chkstk_ms:
__chkstk:
	push	%rax
	push	%rcx
	lea	24(%rsp), %rcx
	jmp	2f
1:	sub	$4096, %rcx
	testb	$0, (%rcx)
	sub	$4096, %rax
2:	cmp	$4096, %rax
	ja	1b
	sub	%rax, %rcx
	testb	$0, (%rcx)
	pop	%rcx
	pop	%rax
	ret
