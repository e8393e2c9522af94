package runs

import "strings"

// A Caller is whoever a request comes from. The names in the tags are the stored format.
type Caller struct {
	// Identity names the user. It is empty for the operator, who has the server's
	// key or needs none, and whom no rule for users binds.
	Identity string `json:"identity,omitzero"`
	Role     Role   `json:"role,omitzero"`
}

// A Role says whose threads its holder sees, and what they may do there.
type Role struct {
	// Name is what questions for the role call it.
	Name string `json:"name,omitzero"`
	// Over is the prefix of the identities whose threads the role reaches, or
	// [Everyone]. If it is empty, the role applies only to its holder's own.
	Over string `json:"over,omitzero"`
	// May is what the holder may do on those threads and, beyond what any user may, on their own.
	May Right `json:"may,omitzero"`
}

// Everyone is the Over of a role that reaches the threads of all users.
const Everyone = "*"

// A Right is a set of things that a caller may do on a thread. Each includes reading.
type Right uint

// The rights, which package server documents. Their values are stored.
const (
	MayRead Right = 1 << iota
	MayAnswer
	MayWrite
	MayDelete
	MaySignal
	MayEdit

	// userRights are those of every user on their own threads.
	userRights = MayRead | MayAnswer | MayWrite | MayDelete
	allRights  = userRights | MaySignal | MayEdit
)

// Operator returns the holder of the key of a server that also has users.
func Operator() Caller { return Caller{Role: Role{Over: Everyone, May: allRights}} }

func (c Caller) isOperator() bool { return c.Identity == "" }

// MayEdit reports whether the caller is free of the rules for users, on the threads that they reach.
func (c Caller) MayEdit() bool { return c.isOperator() || c.Role.May&MayEdit != 0 }

// holds reports whether the caller may answer or drop the questions for a role.
func (c Caller) holds(role string) bool {
	return role == "" || c.isOperator() || c.Role.Name == role && c.Role.May&MayAnswer != 0
}

// rightsOver returns what the caller may do on the threads of an owner.
func (c Caller) rightsOver(owner string) Right {
	switch prefix, reaches := c.Role.reach(); {
	case owner == c.Identity && c.isOperator():
		return allRights
	case owner == c.Identity:
		return userRights | c.Role.May
	case reaches && owner != "" && strings.HasPrefix(owner, prefix):
		return MayRead | c.Role.May
	}
	return 0
}

// reach returns the prefix of the other users whose threads the role reaches, if there are any.
func (r Role) reach() (prefix string, reaches bool) {
	if r.Over == Everyone {
		return "", r.May != 0
	}
	return r.Over, r.Over != "" && r.May != 0
}
