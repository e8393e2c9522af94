package sqldb

// SealedColumns returns the sealed columns as table.column.
func SealedColumns() (names []string) {
	for _, column := range sealedColumns {
		names = append(names, column.table+"."+column.name)
	}
	return names
}
