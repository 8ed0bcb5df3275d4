package login

import (
	"crypto"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"
)

// pemBlock does without line ends, which a value in a properties file has lost.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

func openPEM(text string, with passwords) (contents, error) {
	var found contents
	for _, block := range pemBlock.FindAllStringSubmatch(text, -1) {
		label, body := block[1], block[2]
		isKey := with.wantKey && strings.HasSuffix(label, "PRIVATE KEY")
		if !isKey && label != "CERTIFICATE" {
			continue
		}
		if strings.Contains(body, "Proc-Type:") {
			return contents{}, errors.New("the key has OpenSSL's traditional encryption, which Kafka cannot read either: convert it with openssl pkcs8 -topk8")
		}
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
		if err != nil {
			return contents{}, errors.New("a PEM block is not valid base64")
		}
		var key crypto.PrivateKey
		switch {
		case !isKey:
			err = found.addCertificate(der, with)
		case label == "ENCRYPTED PRIVATE KEY":
			key, err = decryptKey(der, with.key())
		default:
			key, err = parseKey(der)
		}
		if err != nil {
			return contents{}, err
		}
		if isKey {
			found.keys = append(found.keys, key)
		}
	}
	return found, nil
}

// encryptedKey is PKCS #8's EncryptedPrivateKeyInfo.
type encryptedKey struct {
	Scheme struct {
		ID         asn1.ObjectIdentifier
		Parameters asn1.RawValue
	}
	Data []byte
}

var (
	schemePBES2     = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}
	schemeTripleDES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}

	errKeyScheme = errors.New("the key's encryption is not supported: convert it with openssl pkcs8 -topk8 -v2 aes-256-cbc")
)

func decryptKey(der []byte, password string) (crypto.PrivateKey, error) {
	var encrypted encryptedKey
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil {
		return nil, errors.New("the private key is damaged")
	}
	switch {
	case password == "":
		return nil, errKeyPassword
	case encrypted.Scheme.ID.Equal(schemeTripleDES):
		return decryptTripleDES(encrypted, password)
	case !encrypted.Scheme.ID.Equal(schemePBES2):
		return nil, errKeyScheme
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	if err != nil && strings.Contains(err.Error(), "unsupported") {
		return nil, errKeyScheme
	} else if err != nil {
		return nil, errKeyPassword
	}
	return key, nil
}
