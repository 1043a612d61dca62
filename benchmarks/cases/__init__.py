"""One module for each family of cases."""

from benchmarks.cases import (
    chain,
    excel,
    features,
    foodmart,
    mariadb,
    migration,
    other_stores,
    pumps,
    rejects,
    rows,
    script_loops,
    spellings,
    start,
    tsql,
)

CASES = (
    pumps.CASES
    | spellings.CASES
    | other_stores.CASES
    | mariadb.CASES
    | excel.CASES
    | rows.CASES
    | rejects.CASES
    | script_loops.CASES
    | tsql.CASES
    | features.CASES
    | migration.CASES
    | foodmart.CASES
    | chain.CASES
    | start.CASES
)
