"""One file per known corpus: how its layout turns into rows of text."""
