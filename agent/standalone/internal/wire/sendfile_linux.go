package wire

import (
	"cmp"
	"errors"
	"net"
	"os"
	"syscall"
)

// cork makes a response's pieces leave in full packets, until uncork.
func cork(socket net.Conn) (uncork func()) {
	set := func(value int) {
		if raw := rawSocket(socket); raw != nil {
			// Without the option the same bytes arrive, in more packets.
			_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CORK, value) })
		}
	}
	set(1)
	return func() { set(0) }
}

func rawSocket(socket net.Conn) syscall.RawConn {
	if tcp, ok := socket.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return raw
		}
	}
	return nil
}

// sendFile passes a position, which io.Copy would not: other connections share the file's own.
func sendFile(socket net.Conn, file FileRange) error {
	raw := rawSocket(socket)
	if raw == nil {
		return copyFile(socket, file)
	}
	source, position, end := int(file.File.Fd()), file.Position, file.Position+file.SizeBytes
	var failure error
	err := raw.Write(func(fd uintptr) (done bool) {
		for position < end && failure == nil {
			switch sent, err := syscall.Sendfile(int(fd), source, &position, int(end-position)); {
			case errors.Is(err, syscall.EAGAIN):
				return false
			case errors.Is(err, syscall.EINTR):
			case err != nil:
				failure = os.NewSyscallError("sendfile", err)
			case sent == 0:
				failure = errFileShrank
			}
		}
		return true
	})
	if position == file.Position && (errors.Is(failure, syscall.EINVAL) || errors.Is(failure, syscall.ENOSYS)) {
		return copyFile(socket, file) // this filesystem cannot splice
	}
	return cmp.Or(err, failure)
}
