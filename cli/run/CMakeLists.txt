nodelock_layer(run USES common stop_schedule)
