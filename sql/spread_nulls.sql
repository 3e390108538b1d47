-- Both sides give 0 unless their key is NULL, and then the row matches nothing anyway.
IF({is_null}, {scatter}, {zero})
