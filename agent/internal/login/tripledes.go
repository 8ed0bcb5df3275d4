package login

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf16"
)

// decryptTripleDES opens a key made with openssl pkcs8 -v1 PBE-SHA1-3DES. That
// is what Kafka's users have, because Java's clients long could not read PBES2.
func decryptTripleDES(encrypted encryptedKey, password string) (crypto.PrivateKey, error) {
	const maxIterations, forKey, forIV, keyBytes = 10_000_000, 1, 2, 24
	var parameters struct {
		Salt       []byte
		Iterations int
	}
	_, err := asn1.Unmarshal(encrypted.Scheme.Parameters.FullBytes, &parameters)
	if size := len(encrypted.Data); err != nil || size == 0 || size%des.BlockSize != 0 || parameters.Iterations > maxIterations {
		return nil, errors.New("the private key is damaged")
	}
	block, err := des.NewTripleDESCipher(derivePKCS12(forKey, password, parameters.Salt, parameters.Iterations, keyBytes))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(encrypted.Data))
	cipher.NewCBCDecrypter(block, derivePKCS12(forIV, password, parameters.Salt, parameters.Iterations, des.BlockSize)).CryptBlocks(plain, encrypted.Data)
	key, err := parseKey(plain[:max(0, len(plain)-int(plain[len(plain)-1]))])
	if err != nil {
		return nil, errKeyPassword
	}
	return key, nil
}

// derivePKCS12 is appendix B.2 of RFC 7292, with SHA-1.
func derivePKCS12(purpose byte, password string, salt []byte, iterations, size int) []byte {
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	toWholeBlocks := func(data []byte) []byte {
		return bytes.Repeat(data, sha1.BlockSize)[:(len(data)+sha1.BlockSize-1)/sha1.BlockSize*sha1.BlockSize]
	}
	input := slices.Concat(toWholeBlocks(salt), toWholeBlocks(wide))
	var derived []byte
	for len(derived) < size {
		digest := sha1.Sum(slices.Concat(toWholeBlocks([]byte{purpose}), input))
		for range iterations - 1 {
			digest = sha1.Sum(digest[:])
		}
		derived = append(derived, digest[:]...)
		// Each block, as a big-endian number, grows by the repeated digest plus one.
		for block := range slices.Chunk(input, sha1.BlockSize) {
			carry := 1
			for at := len(block) - 1; at >= 0; at-- {
				carry += int(block[at]) + int(digest[at%len(digest)])
				block[at], carry = byte(carry), carry>>8
			}
		}
	}
	return derived[:size]
}
