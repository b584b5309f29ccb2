pkg_check_modules(web REQUIRED IMPORTED_TARGET GLOBAL libcurl>=7.85 libcrypto)
nodelock_layer(etcd USES server LIBRARIES PkgConfig::web)
