pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
nodelock_layer(store USES core os LIBRARIES PkgConfig::sqlite)
