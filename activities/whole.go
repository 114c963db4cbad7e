package activities

import (
	"github.com/slipway-eks/slipway/internal/cluster"
)

// An activity whose input has a field that this release does not know fails, and Temporal offers it again, perhaps to a newer worker.

// UnmarshalJSON implements [json.Unmarshaler].
func (in *Input[Params]) UnmarshalJSON(data []byte) error {
	type fields Input[Params]
	return cluster.DecodeWhole(data, (*fields)(in))
}

// admissionFields is an [Admission] without its method.
type admissionFields Admission

// UnmarshalJSON implements [json.Unmarshaler].
func (in *Admission) UnmarshalJSON(data []byte) error {
	return cluster.DecodeWhole(data, (*admissionFields)(in))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (in *DeleteAdmission) UnmarshalJSON(data []byte) error {
	var fields struct {
		admissionFields
		Teardown cluster.Teardown `json:"teardown"`
	}
	err := cluster.DecodeWhole(data, &fields)
	*in = DeleteAdmission{Admission(fields.admissionFields), fields.Teardown}
	return err
}
