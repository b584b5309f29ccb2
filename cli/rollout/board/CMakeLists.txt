nodelock_layer(board USES report client program)
