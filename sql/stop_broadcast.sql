/*+ MERGE({table}) */
