"""A FastAPI route that only reads its body: the lower bound on a request's time."""

from fastapi import FastAPI, Request

app = FastAPI()


@app.post("/classify")
async def count_body_bytes(request: Request) -> int:
    return len(await request.body())
