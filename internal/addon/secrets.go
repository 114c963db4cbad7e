package addon

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// secretName leaves out "secret" and "secretKey" by themselves. In most charts they name a Secret, or a key in one.
	secretName = regexp.MustCompile(`(password|passwd|passphrase|token|apikey|privatekey|secretaccesskey|clientsecret)$`)
	// secretText finds a private key, an AWS access key's id, or a URL with a password.
	secretText = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----|\bAKIA[A-Z0-9]{16}\b|://[^/\s:@]*:[^/\s@$]+@`)
	// standIn is a text that something else fills in, or a switch.
	standIn    = regexp.MustCompile(`^(\$[({_]|\{\{|(true|false)?$)`)
	separators = strings.NewReplacer("_", "", "-", "")
)

// PlainSecret is a value that looks like a password or a key.
type PlainSecret struct{ Path, Text string }

// PlainSecrets looks through an addon's values, in the order of their keys.
func PlainSecrets(values json.RawMessage) []PlainSecret {
	var decoded any
	_ = json.Unmarshal(values, &decoded) // An addon may have no values. Others were checked with the spec.
	return plainSecretsUnder("", "", decoded)
}

func plainSecretsUnder(path, name string, value any) (found []PlainSecret) {
	switch value := value.(type) {
	case string:
		if secretText.MatchString(value) || secretName.MatchString(strings.ToLower(separators.Replace(name))) && !standIn.MatchString(value) {
			return []PlainSecret{{Path: strings.TrimPrefix(path, "."), Text: value}}
		}
	case []any:
		for i, item := range value {
			found = append(found, plainSecretsUnder(path+"["+strconv.Itoa(i)+"]", name, item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name := key
			// An environment variable has its name beside its value.
			if variable, ok := value["name"].(string); ok && key == "value" {
				name = variable
			}
			found = append(found, plainSecretsUnder(path+"."+key, name, value[key])...)
		}
	}
	return found
}
