(SELECT DISTINCT {columns} FROM {table}) {alias}
