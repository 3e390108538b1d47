/*+ REBALANCE{columns} */
