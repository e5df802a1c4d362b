bind = "127.0.0.1:8000"
workers = 2
graceful_timeout = 5
