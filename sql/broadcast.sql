/*+ BROADCAST({table}) */
