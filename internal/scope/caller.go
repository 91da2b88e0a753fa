package scope

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"extauthz/internal/throttle"
)

// Caller is one identity with its value, such as user=alice.
type Caller struct {
	Identity string
	Value    string
	// Hidden says that Value is not the secret itself, but hiddenPrefix and its digest.
	Hidden bool
}

const (
	hiddenPrefix = "secret:"
	// maxValueBytes bounds a value that an operator gives. A SPIFFE id has at most 2,048.
	maxValueBytes = 4096
)

func (c Caller) String() string { return c.Identity + "=" + c.Value }

// Shown returns the caller as people may see it. A secret value is replaced by
// its digest, which still tells callers apart. ParseCaller takes that form too.
func (p *Policy) Shown(caller Caller) Caller {
	id := p.IdentityNamed(caller.Identity)
	if caller.Hidden || id == NoIdentity || !p.Identities[id].Secret() {
		return caller
	}
	return Caller{Identity: caller.Identity, Value: hiddenPrefix + Digest(caller).String(), Hidden: true}
}

// ParseCaller reads IDENTITY=VALUE. Its errors never repeat a value that could be secret.
func (p *Policy) ParseCaller(text string) (Caller, error) {
	name, value, _ := strings.Cut(text, "=")
	id := p.IdentityNamed(strings.TrimSpace(name))
	value = strings.TrimSpace(value)
	switch {
	case id == NoIdentity:
		forms := make([]string, len(p.Identities))
		for i, identity := range p.Identities {
			forms[i] = identity.Name + "=VALUE"
		}
		return Caller{}, fmt.Errorf("the caller names no identity of the policy; write %s", strings.Join(forms, " or "))
	case value == "" || len(value) > maxValueBytes:
		return Caller{}, fmt.Errorf("%s has no value, or too long a one; give it 1 to %d bytes", name, maxValueBytes)
	case id == Address:
		return p.addressCaller(value)
	}
	identity := &p.Identities[id]
	_, isDigest := hiddenDigest(value)
	return Caller{Identity: identity.Name, Value: identity.Normal(value), Hidden: isDigest && identity.Secret()}, nil
}

// FormerCaller reads a caller as it is shown, even if the policy no longer has its identity.
func (p *Policy) FormerCaller(text string) Caller {
	if caller, err := p.ParseCaller(text); err == nil {
		return p.Shown(caller)
	}
	identity, value, _ := strings.Cut(text, "=")
	_, isDigest := hiddenDigest(value)
	return Caller{Identity: identity, Value: value, Hidden: isDigest}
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
		text = binary.AppendUvarint(text, uint64(len(caller.Identity)))
		text = append(text, caller.Identity...)
		text = binary.AppendUvarint(text, uint64(len(caller.Value)))
		text = append(text, caller.Value...)
	}
	sum := sha256.Sum256(text)
	return throttle.Digest(sum[:])
}
