package examples_test

import "testing"

func documents(_ *testing.T, u *user) {
	u.run("How much may a hotel cost?").is("Hotels may cost up to 140 euros a night. Hand in receipts within 30 days. [1]", "[1] handbook/travel.md:5")
	u.run("Who won the cup?").is("The documents don't say.")

	mine := u.with("DOCUMENTS=.")
	mine.exits(1).warns("no .md or .txt file")
	mine.save("Bees.TXT", "\ufeffWasps sting.\r\n\r\nBees make\r\nhoney.\r\n")
	mine.run("What do bees make?").is("Bees make honey. [1]", "[1] Bees.TXT:3")
	mine.save("old.txt", "Caf\xe9s close early.")
	mine.exits(1).warns("old.txt is not text in UTF-8")
}
