-- A row of a hot key takes one line of that key's grid, and is repeated with each salt on the line.
-- One side takes rows and the other columns, so any two rows share exactly one salt.
WHEN {hot} THEN {grid}{index}
