"""The compiled code: one loop that tokenises, predicts and learns, and the arrays it works on."""
