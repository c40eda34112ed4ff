"""The live product, written once against an event log and a read model, whichever home provides them."""
