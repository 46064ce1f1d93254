package main

// void back(void);
// void c_mid(void);
// void c_calls_back(void);
import "C"

func init() {
	parts["c"] = inC
	parts["callback"] = inCallback
}

//go:noinline
func inC() { C.c_mid(); sink++ }

//go:noinline
func inCallback() { C.c_calls_back(); sink++ }

//export back
func back() { leaf(); sink++ }
