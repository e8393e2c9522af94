package state

import "unsafe"

// A Batch turns values of a struct type into interfaces, as a conversion does,
// but allocates for many at once. It never hands out the same memory twice.
type Batch[T any] struct {
	free []T
	size int
	zero any // for its type word
}

// maxValues bounds what one value that is kept can hold on to.
const maxValues = 64

// Box returns value as an interface. T must be larger than a pointer.
func (b *Batch[T]) Box(value *T) any {
	if len(b.free) == 0 {
		if b.zero == nil {
			b.zero = *new(T)
		}
		b.size = min(2*b.size+1, maxValues)
		b.free = make([]T, b.size)
	}
	slot := &b.free[0]
	*slot, b.free = *value, b.free[1:]
	// An interface is a type and a pointer to a value that never changes.
	boxed := b.zero
	(*[2]unsafe.Pointer)(unsafe.Pointer(&boxed))[1] = unsafe.Pointer(slot)
	return boxed
}
