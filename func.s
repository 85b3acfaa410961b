// This file lets func.go declare a function without a body.
