# These only format, decode or compare their arguments. The checker follows them into the runtime's allocator and pools.
decls:
  fmt.Fprintf: false
  fmt.Fprintln: false
  fmt.Appendf: false
  encoding/json.Marshal: false
  encoding/json.Unmarshal: false
  github.com/slipway-eks/slipway/internal/cluster.DecodeWhole: false
