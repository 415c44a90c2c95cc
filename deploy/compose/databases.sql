\getenv catalog CATALOG_PASSWORD
\getenv temporal TEMPORAL_DB_PASSWORD
CREATE ROLE rushes LOGIN PASSWORD :'catalog';
CREATE ROLE temporal LOGIN PASSWORD :'temporal';
CREATE DATABASE rushes OWNER rushes;
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
REVOKE CONNECT ON DATABASE rushes, temporal, temporal_visibility FROM PUBLIC;
