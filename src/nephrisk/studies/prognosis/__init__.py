"""The prognosis study: kidney failure and death in people with CKD stage G3b or G4."""
