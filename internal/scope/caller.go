package scope

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"extauthz/internal/throttle"
)

// Caller is one fact with its value, such as user=alice.
type Caller struct {
	Identity, Value string
	// Hidden says that Value is not the secret itself, but hiddenPrefix and its digest.
	Hidden bool
}

const (
	hiddenPrefix = "secret:"
	// maxValueBytes bounds a value that an operator gives. A SPIFFE id has at most 2,048.
	maxValueBytes = 4096
)

func (c Caller) String() string { return c.Identity + "=" + c.Value }

// Shown returns the caller as people may see it: a secret value gives way to
// its digest, which still tells callers apart, and which ParseCaller takes.
func (p *Policy) Shown(caller Caller) Caller {
	if fact := p.FactNamed(caller.Identity); !caller.Hidden && fact != NoFact && p.Identities[fact].Secret() {
		return Caller{caller.Identity, hiddenPrefix + Digest(caller).String(), true}
	}
	return caller
}

// ParseCaller reads IDENTITY=VALUE. Its errors never repeat a value that could be secret.
func (p *Policy) ParseCaller(text string) (Caller, error) {
	name, value, _ := strings.Cut(text, "=")
	fact, value := p.FactNamed(strings.TrimSpace(name)), strings.TrimSpace(value)
	switch {
	case fact == NoFact:
		names := make([]string, len(p.Identities))
		for i, identity := range p.Identities {
			names[i] = identity.Name + "=VALUE"
		}
		return Caller{}, fmt.Errorf("the caller names no identity of the policy; write %s", strings.Join(names, " or "))
	case value == "" || len(value) > maxValueBytes:
		return Caller{}, fmt.Errorf("%s has no value, or too long a one; give it 1 to %d bytes", name, maxValueBytes)
	case fact == Address:
		return p.addressCaller(value)
	}
	_, hidden := hiddenDigest(value)
	identity := &p.Identities[fact]
	return Caller{identity.Name, identity.Normal(value), hidden && identity.Secret()}, nil
}

// FormerCaller reads a caller as it is shown, even if the policy no longer has its identity.
func (p *Policy) FormerCaller(text string) Caller {
	if caller, err := p.ParseCaller(text); err == nil {
		return p.Shown(caller)
	}
	identity, value, _ := strings.Cut(text, "=")
	_, hidden := hiddenDigest(value)
	return Caller{identity, value, hidden}
}

func (p *Policy) addressCaller(value string) (Caller, error) {
	prefix, err := ParseRange(value)
	counted := prefix.IsSingleIP() || prefix.Addr().Is6() && prefix.Bits() == p.IPv6Prefix
	if value != localPeer && (err != nil || !counted) {
		return Caller{}, fmt.Errorf("%.80q is not one address; write one such as 192.0.2.7, and put ranges in the policy's callers", value)
	}
	return Caller{Identity: ByAddress, Value: p.addressText(prefix.Addr())}, nil
}

func hiddenDigest(value string) (digest throttle.Digest, ok bool) {
	encoded, ok := strings.CutPrefix(value, hiddenPrefix)
	if !ok {
		return digest, false
	}
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	copy(digest[:], decoded)
	return digest, err == nil && len(decoded) == len(digest)
}

// Digest stands for callers in a store. Names and lengths go into it, so that
// no two different lists share one. It is part of the stored format.
func Digest(callers ...Caller) throttle.Digest {
	if len(callers) == 1 && callers[0].Hidden {
		digest, _ := hiddenDigest(callers[0].Value)
		return digest
	}
	text := make([]byte, 0, 128)
	for _, caller := range callers {
		text = append(binary.AppendUvarint(text, uint64(len(caller.Identity))), caller.Identity...)
		text = append(binary.AppendUvarint(text, uint64(len(caller.Value))), caller.Value...)
	}
	sum := sha256.Sum256(text)
	return throttle.Digest(sum[:])
}
