// Package certs makes TLS settings from PEM files that may be replaced while
// the server runs. Handshakes are rare, so each simply reads the files again.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"go.uber.org/zap"
)

// Files names the PEM files. All are optional, but Cert and Key must be given together.
type Files struct {
	CA, Cert, Key string
}

func (f Files) load() (certificates []tls.Certificate, authorities *x509.CertPool, err error) {
	if (f.Cert == "") != (f.Key == "") {
		return nil, nil, errors.New("a certificate and its key go together; give both")
	}
	if f.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, nil, fmt.Errorf("certificate %s with key %s: %w", f.Cert, f.Key, err)
		}
		certificates = []tls.Certificate{pair}
	}
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, nil, fmt.Errorf("CA: %w", err)
		}
		authorities = x509.NewCertPool()
		foundAny := authorities.AppendCertsFromPEM(pem)
		if !foundAny {
			return nil, nil, fmt.Errorf("CA %s holds no certificate; give a PEM file", f.CA)
		}
	}
	return certificates, authorities, nil
}

// ClientConfig returns the TLS settings of a client. The CA is read once, and
// without one the system's CAs are trusted. The certificate is read at each handshake.
func (f Files) ClientConfig() (*tls.Config, error) {
	_, authorities, err := f.load()
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}
	if f.Cert != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
			return &pair, err
		}
	}
	return config, err
}

// ServerConfig returns the TLS settings of a server. With a CA, every client must
// present a certificate. The files are read at each handshake. While they are
// broken or half replaced, the last good settings stay in use.
func (f Files) ServerConfig(log *zap.Logger) (*tls.Config, error) {
	if f.Cert == "" && f.Key == "" {
		return nil, errors.New("a client CA needs TLS; give a certificate and its key too")
	}
	initial, err := f.loadServerConfig()
	if err != nil {
		return nil, err
	}
	var lastGood atomic.Pointer[tls.Config]
	lastGood.Store(initial)

	reload := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config, err := f.loadServerConfig()
		if err != nil {
			log.Warn("the TLS files cannot be read, so the last good ones serve", zap.Error(err))
			return lastGood.Load(), nil
		}
		lastGood.Store(config)
		return config, nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: reload}, nil
}

func (f Files) loadServerConfig() (*tls.Config, error) {
	certificates, authorities, err := f.load()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: certificates, ClientCAs: authorities}
	if authorities != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, nil
}
