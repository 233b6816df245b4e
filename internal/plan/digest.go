package plan

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

const digestBytes = 12

// Digest returns 96 bits of the parts' HMAC-SHA256, as 24 hex digits. Each part is prefixed with its length, so that
// text cannot move from one part to the next unnoticed.
func Digest(key []byte, parts ...string) string {
	var message []byte
	for _, part := range parts {
		message = binary.BigEndian.AppendUint64(message, uint64(len(part)))
		message = append(message, part...)
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return hex.EncodeToString(mac.Sum(nil)[:digestBytes])
}
