//go:build !linux

package outbound

func withholdAck(uintptr) {}
