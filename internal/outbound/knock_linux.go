package outbound

import "syscall"

// withholdAck has the kernel keep back the last packet of a handshake, in the hope of data to send with it.
func withholdAck(socket uintptr) {
	_ = syscall.SetsockoptInt(int(socket), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 0) // Without it the knock is only louder.
}
