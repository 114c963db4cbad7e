package helm

import (
	"bytes"
	"encoding/json"
	"fmt"

	"helm.sh/helm/v3/pkg/strvals"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// ValuesFromFlags combines JSON objects and --set expressions as the helm
// command does: later ones win, and expressions win over files. A null stays.
func ValuesFromFlags(files []json.RawMessage, expressions []string) (json.RawMessage, error) {
	values := map[string]any{}
	for _, file := range files {
		var layer map[string]any
		decoder := json.NewDecoder(bytes.NewReader(file))
		decoder.UseNumber()
		if err := decoder.Decode(&layer); err != nil {
			return nil, fmt.Errorf("reading values: %w", err)
		}
		layOver(values, layer)
	}
	for _, expression := range expressions {
		if err := strvals.ParseInto(expression, values); err != nil {
			return nil, fmt.Errorf("--set: %w", err)
		}
	}
	return json.Marshal(values)
}

func layOver(values, layer map[string]any) {
	for key, value := range layer {
		below, belowIsMap := values[key].(map[string]any)
		if above, isMap := value.(map[string]any); isMap && belowIsMap {
			layOver(below, above)
		} else {
			values[key] = value
		}
	}
}

// chartValues is a copy of the values, for Helm to render with. A number is a float64, as from a values file, since charts compare
// it with their defaults. But a whole one that would then print as 1e+06 is an integer, as from --set.
func (t target) chartValues() map[string]any {
	var values map[string]any
	_ = utiljson.Unmarshal(t.Values, &values) // newTarget has checked them. This decoder gives whole numbers as int64.
	if values == nil {
		return map[string]any{}
	}
	smallNumbersAsFloats(values)
	return values
}

func smallNumbersAsFloats(value any) any {
	switch value := value.(type) {
	case int64:
		if -1e6 < value && value < 1e6 {
			return float64(value)
		}
	case []any:
		for i, item := range value {
			value[i] = smallNumbersAsFloats(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = smallNumbersAsFloats(item)
		}
	}
	return value
}
