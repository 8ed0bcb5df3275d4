//go:build !linux

package wire

import "net"

func cork(net.Conn) (uncork func()) { return func() {} }

func sendFile(socket net.Conn, file FileRange) error { return copyFile(socket, file) }
