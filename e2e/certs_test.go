package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"path/filepath"
	"testing"
	"time"
)

// certificates are the files of a private authority, and of one certificate
// from it that serves both a server on loopback and a client.
type certificates struct{ ca, cert, key string }

func newCertificates(tb testing.TB) certificates {
	dir, key := tb.TempDir(), must(rsa.GenerateKey(rand.Reader, 2048))
	save := func(name, kind string, der []byte) string {
		return write(tb, filepath.Join(dir, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	from, to := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "test authority"}, NotBefore: from, NotAfter: to,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		SerialNumber: big.NewInt(2), Subject: pkix.Name{CommonName: "loopback"}, NotBefore: from, NotAfter: to,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	return certificates{
		save("ca.pem", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, authority, authority, &key.PublicKey, key))),
		save("cert.pem", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, leaf, authority, &key.PublicKey, key))),
		save("key.pem", "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}
