from workers.main import app

app(prog_name="rushes")
