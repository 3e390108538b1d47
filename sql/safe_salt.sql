-- A number from 0 up to 1, as rand() gives, but always the same for the same row.
(pmod(xxhash64({columns}), 1000000) / 1e6)
