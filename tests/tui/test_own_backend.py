from voices import probe_file


async def test_the_app_decides_with_a_class_that_has_no_package(run_app, own_backend):
    async with run_app(own_backend) as user:
        await user.enter("john")
        await user.open(probe_file("john"))
        assert "ACCEPTED: this is john" in user.screen
        await user.open(probe_file("cori"))
        assert "REJECTED" in user.screen
