nodelock_layer(board USES rollout client program)
