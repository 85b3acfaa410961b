package main

// Only ICU knows the encoding by this name.
const document, encoding = "<a><b/><c>\xe9</c></a>", "ibm-5348_P100-1997"
