nodelock_layer(run USES common guard)
