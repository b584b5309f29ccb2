pkg_check_modules(web REQUIRED IMPORTED_TARGET GLOBAL libcurl>=7.76 libssl libcrypto)
nodelock_layer(http USES server LIBRARIES PkgConfig::web)
